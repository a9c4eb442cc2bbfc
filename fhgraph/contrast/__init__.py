"""The three-level graph contrastive network (sections 4.3 and 4.4 of the paper)."""
