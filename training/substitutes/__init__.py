"""Training the judge of whether a substitute fits its place."""
