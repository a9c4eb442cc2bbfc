import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
COMMANDS = ["data", "generate", "train", "label", "predict", "evaluate", "compare", "quality"]

setup(
    name="fhgraph",
    version=re.search(r'__version__ = "(.+)"', (ROOT / "fhgraph/__init__.py").read_text("utf-8"))[
        1
    ],
    description="Find rumours and fake news in reply threads when labelled fakes are scarce",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=["fhgraph", "fhgraph.*"]),
    package_data={
        "fhgraph": ["py.typed"],
        "fhgraph.datasets": ["sample.jsonl"],
        "fhgraph.model": ["starter/*"],
        "fhgraph.report": ["*.html", "*.css", "*.js"],
        "fhgraph.gen": ["pretrained.safetensors", "prompts.toml"],
    },
    install_requires=[
        "torch>=2.11",
        "transformers>=5.17,<6",
        "tokenizers>=0.22",
        "huggingface-hub>=1.0",
        "safetensors>=0.4",
        "numpy>=1.26",
        "scipy>=1.11",
        "scikit-learn>=1.4",
        "requests>=2.31",
        "tqdm>=4.66",
        "filelock>=4",
    ],
    extras_require={
        "plot": ["matplotlib>=3.8"],
        "scatter": ["torch-scatter>=2.1"],
        "dev": [
            "pytest>=8",
            "hypothesis>=6.100",
            "ruff>=0.17,<0.18",
            "mypy>=2.5,<3",
            "import-linter>=2.7",
            "pandas>=2.1",
            "types-requests",
            "types-tqdm",
            "matplotlib>=3.8",
            "playwright>=1.50",
            "networkx>=3.2",
            "torch-geometric>=2.6",
            "sentence-transformers>=5",
            "onnx>=1.17",
            "onnxruntime>=1.20",
        ],
    },
    entry_points={
        "console_scripts": [
            "fhgraph = fhgraph.cli.main:main",
            *(f"fhgraph-{name} = fhgraph.cli.{name}:main" for name in COMMANDS),
        ]
    },
)
