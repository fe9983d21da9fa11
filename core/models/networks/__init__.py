"""The small networks of the papers, which start from word vectors."""
