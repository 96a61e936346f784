package results

// tenthsOf gives the mean of each tenth of the values, in order; nil if there are too few.
func tenthsOf(values column) (means []float64) {
	const parts, leastPerPart = 10, 4
	for i := 0; i < parts && values.len() >= parts*leastPerPart; i++ {
		means = append(means, values.part(i*values.len()/parts, (i+1)*values.len()/parts).mean())
	}
	return means
}
