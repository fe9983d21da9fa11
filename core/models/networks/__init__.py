"""The small networks of the papers, which start from word vectors."""

NETWORK_TYPE = "summlab-network"  # their model_type in config.json
