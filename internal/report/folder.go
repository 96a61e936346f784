package report

import (
	"fmt"

	"github.com/servebench/servebench/internal/io/outfile"
)

var pictureFormats = map[string]func(*chart) ([]byte, error){".png": (*chart).png, ".svg": (*chart).svg}

// writeFolder writes a page with its charts' pictures.
func writeFolder(dir string, page outfile.Page, charts []*chart) (err error) {
	page.Pictures = map[string][]byte{}
	for extension, encode := range pictureFormats {
		for _, c := range charts {
			if page.Pictures[c.file+extension], err = encode(c); err != nil {
				return fmt.Errorf("draw %s: %w", c.file+extension, err)
			}
		}
	}
	return page.WriteTo(dir)
}
