"""Parquet, through pyarrow, which is optional."""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import columns, compressed
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.table import Table
from fhgraph.errors import InputError, first_line

START = rb"PAR1\x15"


def table(content: bytes, name: str, mapped: Columns) -> Table:
    try:
        import pyarrow as pa  # type: ignore[import-untyped]
        import pyarrow.parquet as pq  # type: ignore[import-untyped]
    except ImportError:
        raise InputError(f"{name} is Parquet, which needs pyarrow: pip install pyarrow") from None
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        schema, count = file.schema_arrow, file.metadata.num_rows
        used = set(columns.positions(schema.names, mapped, name).values())
        fields = [f for i, f in enumerate(schema) if i in used or not _is_bulk(pa.types, f.type)]
        allowance = compressed.Allowance(name, "split it, or keep fewer columns")
        allowance.spend(8 * count * len(fields))
        index = dict(_counted_index(schema))
        header, rows = [field.name for field in fields], list[Any]()
        for batch in file.iter_batches(4096, columns=header, use_threads=False):
            allowance.spend(batch.nbytes)
            rows += zip(*(_cells(pa, column) for column in batch.columns), strict=True)
    except InputError:
        raise
    except (pa.ArrowException, OSError, OverflowError, ValueError, KeyError) as error:
        raise InputError(
            f"cannot read {name} as Parquet ({first_line(error)}); "
            "if it was cut short, download it again"
        ) from error
    lines = [
        ([*cells, *(numbers[n] for numbers in index.values())], f"{name}, row {n + 1}")
        for n, cells in enumerate(rows)
    ]
    return Table(name, [*header, *index], lines)


def _is_bulk(types: Any, kind: Any) -> bool:
    """Images and embeddings, which may be most of a file."""
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return types.is_floating(kind.value_type)
    if types.is_struct(kind):
        return any(field.name == "bytes" for field in kind)  # as Hugging Face stores media
    return _is_binary(types, kind)


def _is_binary(types: Any, kind: Any) -> bool:
    return types.is_binary(kind) or types.is_large_binary(kind)


def _cells(pa: Any, column: Any) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # Python has no nanoseconds
        column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    elif pa.types.is_decimal(column.type) or _is_binary(pa.types, column.type):
        column = column.cast(pa.large_string())  # databases store ids and text so
    return column.to_pylist()


def _counted_index(schema: Any) -> Iterator[tuple[str, range]]:
    """pandas stores an index of consecutive numbers, such as ids, as its bounds alone."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *schema.names):
            yield str(index["name"]), range(index["start"], index["stop"], index["step"])
