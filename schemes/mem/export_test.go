package mem

// WithPageSize returns an empty store whose listings have pages of that many entries.
func WithPageSize(entries int) *Store { return &Store{pageSize: entries} }
