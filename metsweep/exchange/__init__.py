"""Other benchmarks' files as a corpus, and a corpus as files that other tools read."""
