"""Fine-tuning summarizers with SimMCS and SDSA."""
