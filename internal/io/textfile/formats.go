package textfile

import (
	"bytes"
	"errors"
)

// otherFormats are what people bring in place of text, by how each begins.
var otherFormats = []struct{ start, advice string }{
	{"PK\x03\x04", "is a zip archive or an Excel workbook; unpack it, or save the sheet as CSV"},
	{"\xd0\xcf\x11\xe0", "is an Excel workbook; save the sheet as CSV"},
	{"PAR1\x15", "is a Parquet file, which is read only as a dataset, a trace or battles, and neither gzipped nor from a pipe"},
	{"ARROW1\x00", "is an Arrow file; save it as Parquet or JSON lines"},
	{"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it, or use gzip"},
	{"\xfd7zXZ", "is compressed with xz; unpack it, or use gzip"},
	{"BZh91AY&SY", "is compressed with bzip2; unpack it, or use gzip"},
	{"\x1f\x8b", "is gzipped twice; unpack it once"},
	{`{\rtf1`, "is rich text; save it as plain text"},
	{"version https://git-lfs.", "is a Git LFS pointer and not the file itself; run git lfs pull"},
}

func refuseOtherFormat(head []byte) error {
	for _, format := range otherFormats {
		if bytes.HasPrefix(head, []byte(format.start)) {
			return errors.New(format.advice)
		}
	}
	return nil
}
