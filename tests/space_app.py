"""`app.py` for the ZeroGPU test. The `spaces` package is the real one; only its calls into CUDA do nothing."""

import sys

import torch

# What `spaces` looks for in a CUDA build.
torch.version.cuda = "12.8"
torch._C._cuda_init = None
torch.cuda._is_in_bad_fork = bool

import spaces  # noqa: E402

spaces.zero.torch.unpatch()
for name in ("unpatch", "init", "move"):
    setattr(spaces.zero.torch, name, lambda *_, **__: None)

from ui.cli import main  # noqa: E402

main(["serve", *sys.argv[1:]])
