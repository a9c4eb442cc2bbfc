"""The sample generator (section 4.2): diffusion draws a tree, and an LLM writes its posts."""
