import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
COMMANDS = [
    "data",
    "generate",
    "train",
    "label",
    "predict",
    "evaluate",
    "compare",
    "quality",
    "serve",
]
FORMATS = ["pyarrow>=27", "python-calamine>=0.12"]
SERVE = ["fastapi>=0.171", "uvicorn>=0.59"]

setup(
    name="fhgraph",
    version=re.search(r'__version__ = "(.+)"', (ROOT / "fhgraph/__init__.py").read_text("utf-8"))[
        1
    ],
    description="Find rumours and fake news in reply threads when labelled fakes are scarce",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.14",
    packages=find_packages(include=["fhgraph", "fhgraph.*"]),
    package_data={
        "fhgraph": ["py.typed"],
        "fhgraph.datasets": ["sample.jsonl"],
        "fhgraph.model": ["starter/*", "stance/*"],
        "fhgraph.report": ["*.html", "*.css", "*.js"],
        "fhgraph.gen": ["pretrained.safetensors", "prompts.toml"],
    },
    install_requires=[
        "torch>=2.16",
        "transformers>=5.27,<6",
        "tokenizers>=0.23",
        "huggingface-hub>=2.10",
        "safetensors>=0.8",
        "numpy>=2.6",
        "scipy>=1.18",
        "scikit-learn>=1.10",
        "requests>=2.34",
        "tqdm>=4.70",
        "filelock>=4.7",
    ],
    extras_require={
        "formats": FORMATS,
        "plot": ["matplotlib>=3.11"],
        "scatter": ["torch-scatter>=2.1"],
        "serve": SERVE,
        "dev": [
            *FORMATS,
            *SERVE,
            "xlsxwriter>=3.2",
            "httpx>=0.29",
            "pytest>=9.2",
            "pytest-xdist>=3.8",
            "hypothesis>=6.179",
            "ruff>=0.17,<0.18",
            "mypy>=2.5,<3",
            "import-linter>=2.18",
            "pandas>=3.1",
            "types-requests",
            "types-tqdm",
            "matplotlib>=3.11",
            "playwright>=1.66",
            "networkx>=3.7",
            "torch-geometric>=2.8",
            "sentence-transformers>=6.4",
            "onnx>=1.24",
            "onnxruntime>=1.32",
        ],
    },
    entry_points={
        "console_scripts": [
            "fhgraph = fhgraph.cli.main:main",
            *(f"fhgraph-{name} = fhgraph.cli.{name}:main" for name in COMMANDS),
        ]
    },
)
