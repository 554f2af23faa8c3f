"""What `parxl export` writes. This file only lets mypy follow the relative imports."""
