"""Import this before PyTorch Geometric 2.8.1, which scripts two pooling classes as it loads.

torch 2.16 has no `jit.script`, and nothing here uses those classes.
"""

import torch

vars(torch.jit).setdefault("script", lambda unchanged: unchanged)
