"""Learning a new event: choosing threads to label, an LLM as the labeller, and the update."""
