-- Times are seconds since 1970.

CREATE TABLE series (
    uid TEXT PRIMARY KEY,
    study_uid TEXT NOT NULL,
    frame_uid TEXT NOT NULL DEFAULT '',
    patient_id TEXT NOT NULL,
    issuer TEXT NOT NULL,
    accession TEXT NOT NULL,
    expires INTEGER NOT NULL DEFAULT 1,  -- 0 if it holds only segmentations, which go with cases
    last_input REAL NOT NULL,
    sender TEXT NOT NULL DEFAULT ''
);
CREATE INDEX series_by_frame ON series (frame_uid);
CREATE INDEX series_by_patient ON series (patient_id COLLATE NOCASE);
CREATE INDEX series_by_accession ON series (accession COLLATE NOCASE);
CREATE INDEX series_by_study ON series (study_uid);
CREATE INDEX series_by_age ON series (last_input) WHERE expires;

CREATE TABLE instances (
    series_uid TEXT NOT NULL REFERENCES series ON DELETE CASCADE,
    uid TEXT NOT NULL,
    kind TEXT NOT NULL,  -- image, segmentation, or scout, of which no file is kept
    header TEXT,  -- its slices, so that a long series is not parsed again
    UNIQUE (series_uid, uid)
);

-- AUTOINCREMENT, so that an erased case's number never comes to mean another patient.
CREATE TABLE cases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    seg_uid TEXT NOT NULL UNIQUE,
    seg_series TEXT NOT NULL,
    source_key TEXT NOT NULL,  -- the series or frame of reference of its images
    source_is_series INTEGER NOT NULL,
    source_study TEXT NOT NULL,
    study_uid TEXT NOT NULL,
    patient_id TEXT NOT NULL,
    issuer TEXT NOT NULL,
    patient_name TEXT NOT NULL,
    accession TEXT NOT NULL,
    study_date TEXT NOT NULL,
    created REAL NOT NULL,

    state TEXT NOT NULL DEFAULT 'waiting',  -- see states.py
    lacks TEXT,  -- what it waits for, in words
    due REAL,  -- when to look at it next
    revision INTEGER NOT NULL DEFAULT 0,  -- counts arrivals
    wake_revision INTEGER,  -- from which an arrival makes it due at once
    rewritten INTEGER NOT NULL DEFAULT 0,  -- a file changed under the running analysis
    last_input REAL NOT NULL,
    strikes REAL NOT NULL DEFAULT 0,  -- for crashes
    result_uid TEXT,
    staged_uid TEXT,  -- a result whose files are being written

    ask_due REAL,  -- when to ask the PACS for its images
    asks INTEGER NOT NULL DEFAULT 0,
    ask_problem TEXT,
    expected INTEGER,  -- the PACS's count of its images
    growing INTEGER NOT NULL DEFAULT 0,  -- that count has changed, so it proves no end
    complete_revision INTEGER,  -- at which the PACS had nothing more

    idle_since REAL NOT NULL,  -- its last input, result or delivery
    holds_images INTEGER NOT NULL DEFAULT 1,
    purged_images INTEGER NOT NULL DEFAULT 0  -- with fewer than these, its result stands
);
CREATE INDEX cases_by_source ON cases (source_key);
CREATE INDEX cases_by_seg_series ON cases (seg_series);
CREATE INDEX cases_by_state ON cases (state);
CREATE INDEX cases_by_patient ON cases (patient_id COLLATE NOCASE);
CREATE INDEX cases_by_accession ON cases (accession COLLATE NOCASE);
CREATE INDEX cases_by_study ON cases (study_uid);
CREATE INDEX cases_by_due ON cases (due) WHERE due IS NOT NULL;
CREATE INDEX cases_by_ask ON cases (ask_due) WHERE ask_due IS NOT NULL;
CREATE INDEX cases_by_idleness ON cases (holds_images, idle_since);

CREATE TABLE results (
    uid TEXT PRIMARY KEY,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    replaces TEXT,
    patient_id TEXT NOT NULL,  -- as it says, which a correction may since have changed
    outcome TEXT NOT NULL,
    codes TEXT NOT NULL,  -- of its reasons, separated by spaces
    created REAL NOT NULL
);
CREATE INDEX results_by_case ON results (case_id);
CREATE INDEX results_by_patient ON results (patient_id);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    result_uid TEXT NOT NULL REFERENCES results ON DELETE CASCADE,
    form TEXT NOT NULL,  -- report or card
    destination TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,  -- that the destination turned down
    problem TEXT,
    held INTEGER NOT NULL DEFAULT 0,  -- only until the destination can be reached
    due REAL NOT NULL,
    delivered REAL,
    UNIQUE (result_uid, form, destination)
);
CREATE INDEX outbox_pending ON outbox (destination, due) WHERE delivered IS NULL;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,  -- names no patient
    case_id INTEGER,
    patient_id TEXT,
    study_uid TEXT
);
CREATE INDEX audit_by_time ON audit (time);
CREATE INDEX audit_by_case ON audit (case_id) WHERE case_id IS NOT NULL;
CREATE INDEX audit_by_patient ON audit (patient_id) WHERE patient_id IS NOT NULL;

CREATE TABLE users (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    role TEXT NOT NULL,
    password_sha256 TEXT NOT NULL UNIQUE
);
