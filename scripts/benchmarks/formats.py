"""`replay --dry-run` on the same events in each format, beside reading them with pandas."""

import sqlite3
import sys
import zipfile
from contextlib import closing
from functools import partial

import duckdb
import pandas as pd

from scripts.benchmarks.rig import Rig, median_seconds

_MOST_ROWS_OF_A_SHEET = 200_000
_AS_SEGMENT = """SELECT 'Order Completed' AS event, "user"::TEXT AS userId, 'a' AS anonymousId,
    {'products': [{'product_id': item::TEXT}]} AS properties FROM table_"""
_UNNESTED = ".assign(p=lambda t: t.properties.str['products']).explode('p')"
_UNNESTED += ".assign(item=lambda t: t.p.str['product_id'], user=lambda t: t.userId)"
_WITH_PANDAS = {
    "csv": "pd.read_csv(path, dtype=str)",
    "zip": "pd.read_csv(path, dtype=str)",
    "jsonl": f"pd.read_json(path, lines=True){_UNNESTED}",
    "db": "pd.read_sql('SELECT * FROM events', sqlite3.connect(path))",
    "xlsx": "pd.read_excel(path, engine='calamine')",
}


def formats(events: pd.DataFrame) -> dict[str, str]:
    with Rig(events) as rig:
        table, base = rig.loaded, rig.folder / "events"
        with zipfile.ZipFile(f"{base}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(rig.file, rig.file.name)
        with duckdb.connect() as database:
            database.register("table_", table)
            database.execute(f"COPY ({_AS_SEGMENT}) TO '{base}.jsonl'")
        with closing(sqlite3.connect(f"{base}.db")) as saved:
            table.to_sql("events", saved, index=False)
        if len(table) <= _MOST_ROWS_OF_A_SHEET:
            table.to_excel(f"{base}.xlsx", index=False)
        figures = {}
        for suffix, reading in _WITH_PANDAS.items():
            if (path := base.with_suffix(f".{suffix}")).exists():
                script = f"import sqlite3, pandas as pd; path = '{path}'; t = {reading}"
                script += "; t.user.factorize(), t.item.factorize()"
                ours = median_seconds(partial(rig.run, "replay", path, "--dry-run"), 3)
                theirs = median_seconds(partial(rig.run, script, program=(sys.executable, "-c")), 3)
                figures[suffix] = f"{ours:.2f} s; pandas {theirs:.2f} s"
    return figures
