package results

import "time"

// StatusChange is one entry of a record's status_history.
type StatusChange struct {
	Status Status    `json:"status"`
	At     time.Time `json:"at"`
	Cause  string    `json:"cause"`
}

// SetStatus changes the status, and adds the change to the history. Setting the status
// that the record has does nothing, so a step that is repeated is stored once.
func (r *Record) SetStatus(status Status, cause string) {
	if status == r.Status {
		return
	}
	r.Status = status
	r.StatusHistory = append(r.StatusHistory, StatusChange{Status: status, At: time.Now().UTC().Truncate(time.Second), Cause: cause})
}
