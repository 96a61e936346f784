package runfile

import (
	"github.com/servebench/servebench/results"
)

// savedReply is a line of a series' replies.
type savedReply struct {
	RequestID string             `json:"request_id,omitempty"`
	Index     int                `json:"index"`
	Form      results.Form       `json:"form,omitempty"`
	Error     results.ErrorClass `json:"error,omitempty"`
	Choices   []results.Output   `json:"choices"`
}

// moveReply takes the reply out of a sample, which may stay in memory, and stores it in a file of its own.
func (w *SeriesWriter) moveReply(sample *results.Sample) (err error) {
	reply := savedReply{sample.RequestID, sample.Index, sample.Form, sample.Error, *sample.Reply}
	if sample.Reply = nil; sample.Phase == results.Carried {
		return nil // the series that sent it has it
	}
	if w.replies == nil {
		if w.replies, err = w.beside(".replies"); err != nil {
			return err
		}
		w.replies.encoder.SetEscapeHTML(false)
	}
	return w.replies.writeLine(reply)
}

func (w *SeriesWriter) commitReplies() error {
	if w.replies == nil {
		return nil
	}
	return w.replies.Commit()
}
