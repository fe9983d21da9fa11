"""Fine-tuning classifiers, to serve as victims."""
