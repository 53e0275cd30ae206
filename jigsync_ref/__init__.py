"""JigSync (Pahari, Aich Roy and Bhattacharya, arXiv 2609.18379), and its content-only comparator.

`vocabulary` and `decode` are plain NumPy and work on anyone's measurements. `unary`, `rims` and
`model` are the networks, and need torch. Sections and equations in docstrings are the paper's.
"""

import metsweep.moved  # noqa: F401  (makes old names import)
