"""What a published dataset says of itself, to people and in Croissant 1.0 to programs."""

from typing import Any

import pandas as pd
import pyarrow as pa
import yaml

from metsweep.corpus.info import Info

FIELDS = {
    "puzzle_id": "An opaque name",
    "condition": "Grid, shape, erosion, photometry, and rot or up",
    "rows": "Rows of the grid",
    "cols": "Columns of the grid",
    "pitch": "The side of a cell, which lies in the middle of each fragment's picture",
    "rotated": "Whether fragments may have been turned",
    "fragments": "RGBA pictures, shuffled",
    "cells": "Each fragment's true cell, row * cols + col",
    "turns": "The counter-clockwise quarter turns that make each fragment upright",
    "image_id": "The source picture, which may recur across conditions",
    "title": "Of the source picture",
    "artist": "Of the source picture",
    "licence": "Of the source picture",
    "url": "Of the source picture",
}
_CUT = (
    "Jigsaw puzzles with worn and turned fragments, cut by Met-Sweep. The protocol follows JigSync "
    "(Pahari, Aich Roy and Bhattacharya, arXiv 2609.18379). The damage is synthetic."
)
_IMPORTED = (
    "Jigsaw puzzles that Met-Sweep imported. Their levels of damage are unknown, and read 0."
)
_CROISSANT = "http://mlcommons.org/croissant/"
_TERMS = (
    *("citeAs", "column", "extract", "field", "fileObject", "fileProperty", "fileSet", "format"),
    *("includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField", "path", "recordSet"),
    *("references", "regex", "repeated", "replace", "separator", "source", "subField", "transform"),
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": _CROISSANT,
    "rai": f"{_CROISSANT}RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: {"@id": f"cr:{term}", "@type": "@json"} for term in ("data", "examples")},
    **{term: f"cr:{term}" for term in _TERMS},
}
_TYPES = {pa.string(): "sc:Text", pa.int32(): "sc:Integer", pa.bool_(): "sc:Boolean"}


def card(info: Info, counts: "pd.Series[int]", schema: pa.Schema, split: str, *, free: bool) -> str:
    """`README.md`. Only its YAML head holds text of the user's. `free`: all pictures are CC0."""
    head = {
        "pretty_name": f"Met-Sweep {info.suite}",
        "license": "cc0-1.0" if free else "unknown",
        "tags": ["image", "jigsaw-puzzle", "met-sweep"],
        "configs": [{"config_name": "default", "data_files": [{"split": split, "path": "data/*"}]}],
    }
    withheld = "" if "cells" in schema.names else " The answers are withheld."
    lines = [
        f"---\n{yaml.safe_dump(head, sort_keys=False)}---\n",
        f"# Met-Sweep puzzles\n\n{_about(info)}{withheld}\n",
        "| Column | Holds |\n|---|---|",
        *(f"| `{name}` | {FIELDS[name]} |" for name in schema.names),
        "\n| Condition | Puzzles |\n|---|--:|",
        *(f"| `{key}` | {puzzles:,} |" for key, puzzles in counts.items()),
        "\nWrite predictions with the columns `puzzle_id`, `fragment`, `row`, `col` and `turns`, "
        "counting from 0. `metsweep score` scores them against the corpus whose `task_digest` is "
        "in `export.json`.\n",
    ]
    return "\n".join(lines)


def croissant(info: Info, schema: pa.Schema, *, free: bool) -> dict[str, Any]:
    """The content of `croissant.json`."""
    files = {"@type": "cr:FileSet", "@id": "files", "includes": "data/*.parquet"}
    fields = [_field(each) for each in schema]
    licence = {"license": "https://creativecommons.org/publicdomain/zero/1.0/"} if free else {}
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": f"{_CROISSANT}1.0",
        "name": f"met-sweep-{info.task_digest[:12]}",
        "description": _about(info),
        **licence,
        "distribution": [files | {"encodingFormat": "application/x-parquet"}],
        "recordSet": [{"@type": "cr:RecordSet", "@id": "puzzles", "field": fields}],
    }


def _about(info: Info) -> str:
    return _IMPORTED if info.protocol is None else f"{_CUT} Protocol version {info.protocol}."


def _field(column: pa.Field) -> dict[str, Any]:
    repeated = pa.types.is_list(column.type)
    kind = _TYPES.get(column.type.value_type if repeated else column.type, "sc:ImageObject")
    source: dict[str, Any] = {"fileSet": {"@id": "files"}, "extract": {"column": column.name}}
    if column.name == "fragments":
        source["transform"] = {"jsonPath": "[*].bytes"}
    names = {"@id": f"puzzles/{column.name}", "description": FIELDS[column.name]}
    return {"@type": "cr:Field", **names, "dataType": kind, "repeated": repeated, "source": source}
