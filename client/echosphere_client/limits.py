"""Limits of the wire format, which hold for every client and server."""

MAX_MODEL_NAME = 64  # characters
MAX_TEXT = 128  # characters in an id, a track, a label or an idempotency key
MAX_ROWS = 100_000  # profiles in one call or stream entry
MAX_BODY_BYTES = 256 << 20  # a binary body
MAX_ENTRY_BYTES = 32 << 20  # one stream entry
MAX_JSON_BYTES = 64 << 20
MAX_JSON_VALUES = 4_000_000  # a parsed value takes far more memory than its text
MAX_PARTITIONS = 64
KEY_SECONDS = 3600  # how long an idempotency key is remembered
MAX_READERS = 64  # named readers of one model
MAX_LISTED = 1_000_000  # classes that `top` lists in one call or entry
MAX_RESAMPLED_CELLS = 1 << 26  # in one call or entry, once its echoes have the model's cell size
MAX_DETECTED_CELLS = 1 << 25  # in all the profiles that are cut out of its windows
