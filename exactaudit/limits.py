"""The stated limits on input. docs/limits.md explains them."""

ROWS = 5_000_000  # of one pool
FEATURES = 1_000  # after text columns are expanded
CELLS = 100_000_000  # rows times features
CATEGORIES = 500  # values of one text feature
GROUPS = 64  # of one pool
DIGITS = 400  # on either side of the decimal point, which admits every float
TABLE_BYTES = 1 << 30  # of a data table's file, before and after unpacking
JSON_BYTES = 1 << 29  # of a JSON file or a journal
LISTED = 2_000_000  # hypotheses in an enumerated class
LISTED_BITS = 1 << 31  # hypotheses times points
SCORES = 1 << 25  # listed hypotheses times gaps
MODEL_TERMS = 5_000_000  # non-zero coefficients of one MILP
PAIRWISE_POINTS = 10_000  # for work that compares every two points
TREE_DEPTH = 10  # of the class of decision trees
SCORECARD_WEIGHT = 1_000  # the largest bound on a scorecard's integer weights
STRATEGY_NODES = 1_000_000  # written to a certificate or a picture
WRITTEN_LABELS = 10_000_000  # targets times rows, above which a result's JSON leaves out the labels
DEFAULT_MEMORY = 2 << 30  # bytes, for the whole process
MEAN_QUERIES = 32_767  # points that split a list differently, for a mean or the randomised optimum
