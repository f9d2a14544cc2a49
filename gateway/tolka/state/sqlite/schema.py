"""The file's tables. A released migration never changes: a new version appends one."""

# "TLKA", in the file's header.
APPLICATION_ID = 0x544C4B41

_FIRST = (
    # `value` comes last, so that reading the other columns does not page through it.
    """CREATE TABLE records (
        owner TEXT NOT NULL, key TEXT NOT NULL, expires REAL NOT NULL, value BLOB NOT NULL, PRIMARY KEY (owner, key)
    )""",
    "CREATE INDEX records_by_expiry ON records (expires)",
    "CREATE INDEX records_by_owner ON records (owner, expires)",
    "CREATE TABLE owners (owner TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID",
    """CREATE TRIGGER record_added AFTER INSERT ON records BEGIN
        INSERT INTO owners VALUES (new.owner, length(new.value))
        ON CONFLICT (owner) DO UPDATE SET bytes = bytes + excluded.bytes;
    END""",
    """CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN
        UPDATE owners SET bytes = bytes - length(old.value) WHERE owner = old.owner;
    END""",
    "CREATE TABLE keys (name TEXT PRIMARY KEY, revision INTEGER NOT NULL UNIQUE, entry TEXT NOT NULL)",
    """CREATE TABLE usage (
        day TEXT NOT NULL, key TEXT NOT NULL, model TEXT NOT NULL, target TEXT NOT NULL,
        requests INTEGER NOT NULL, estimated_requests INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL,
        cache_read_tokens INTEGER NOT NULL, cache_write_tokens INTEGER NOT NULL, reasoning_tokens INTEGER NOT NULL,
        cost REAL NOT NULL,
        PRIMARY KEY (day, key, model, target)
    ) WITHOUT ROWID""",
)

# The statements at index N lead from version N to the next. `PRAGMA user_version` holds the file's version.
MIGRATIONS = (_FIRST,)
