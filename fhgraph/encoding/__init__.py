"""Text to vectors."""

# The encoders that the built-in methods use. Each takes the mean, and ships no prompt.
E5 = "intfloat/e5-small-v2"
BERT = "google-bert/bert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
