package results

// Diagnosis names one limit that the measurements show.
type Diagnosis struct {
	// Cause is a stable key, such as kv_pressure.
	Cause string `json:"cause"`
	// Title names the limit in a few words. Evidence and Advice are whole sentences.
	Title    string `json:"title"`
	Evidence string `json:"evidence"`
	Advice   string `json:"advice"`
}

// Diagnose names what keeps the server from scaling, from the record's figures alone.
func (r *Record) Diagnose() []Diagnosis { return r.Diagnoses }
