"""Measure a catalog, and improve it.

- `eval`: `cases` and `examples` are scored by `evaluation`, `survey`, `misses` and `baseline`, or
  with a model by `trial` and `drafting`. `gate` is the same count for `build`.
- `check`: `checking` runs `lint` and `overlap`, which give `findings`.
- `report`, `learn` and `tune`: `history` reads logs for `usage` and `learning`; `tuning` trains.
- `pages` shows each result in a terminal or as HTML.
"""
