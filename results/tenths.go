package results

// tenthsOf gives the mean of each tenth of the values, in order; nil if there are too few.
func tenthsOf(values []float64) (means []float64) {
	const parts, leastPerPart = 10, 4
	for i := 0; i < parts && len(values) >= parts*leastPerPart; i++ {
		means = append(means, *meanOf(values[i*len(values)/parts : (i+1)*len(values)/parts]))
	}
	return means
}
