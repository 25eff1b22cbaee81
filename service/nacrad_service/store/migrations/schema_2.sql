-- These are the tables of format 2, into which format 1 is copied.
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
    modified INTEGER,  -- of the file that this row describes, in nanoseconds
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
    is_errand INTEGER NOT NULL DEFAULT 0,  -- low priority: only if no new study is due
    looks INTEGER NOT NULL DEFAULT 0,  -- counts the attempts to analyse it
    scope TEXT NOT NULL DEFAULT 'series',  -- or study or patient: the images that it may need
    revision INTEGER NOT NULL DEFAULT 0,  -- counts arrivals
    wake_revision INTEGER,  -- from which an arrival makes it due at once
    rewritten INTEGER NOT NULL DEFAULT 0,  -- an input changed under the running analysis
    last_input REAL NOT NULL,
    strikes REAL NOT NULL DEFAULT 0,  -- counts its crashes
    result_uid TEXT,
    staged_uid TEXT,  -- a result whose files are being written
    retracted TEXT,  -- why
    renewal TEXT,  -- see states.py
    sides TEXT NOT NULL DEFAULT '',  -- of its lesions
    scored INTEGER NOT NULL DEFAULT 0,  -- by the models of this generation
    exported REAL,  -- when it was first exported

    ask_due REAL,  -- when to ask the PACS for its images
    asks INTEGER NOT NULL DEFAULT 0,
    ask_problem TEXT,
    expected INTEGER,  -- the PACS's count of its images
    growing INTEGER NOT NULL DEFAULT 0,  -- that count has changed, so it proves no end
    complete_revision INTEGER,  -- at which the PACS had nothing more

    idle_since REAL NOT NULL,  -- its last input, result or delivery
    holds_images INTEGER NOT NULL DEFAULT 1,
    purged_images INTEGER NOT NULL DEFAULT 0,  -- with fewer than these, its measurements stand
    purged_others INTEGER NOT NULL DEFAULT 0  -- the same, of other series
);
CREATE INDEX cases_by_source ON cases (source_key);
CREATE INDEX cases_by_seg_series ON cases (seg_series);
CREATE INDEX cases_by_name ON cases (patient_name);
CREATE INDEX cases_by_scoring ON cases (scored, id DESC);
CREATE INDEX cases_by_state ON cases (state);
CREATE INDEX cases_by_patient ON cases (patient_id COLLATE NOCASE);
CREATE INDEX cases_by_accession ON cases (accession COLLATE NOCASE);
CREATE INDEX cases_by_study ON cases (study_uid);
CREATE INDEX cases_by_due ON cases (is_errand, due) WHERE due IS NOT NULL;
CREATE INDEX cases_by_ask ON cases (ask_due) WHERE ask_due IS NOT NULL;
CREATE INDEX cases_by_idleness ON cases (holds_images, idle_since);

-- A case's segmentation, and those that it corrects.
CREATE TABLE segmentations (
    uid TEXT PRIMARY KEY,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    series_uid TEXT NOT NULL,
    kin TEXT NOT NULL,  -- the correction key; see instance.py
    made TEXT NOT NULL,
    derived_from TEXT NOT NULL
);
CREATE INDEX segmentations_by_case ON segmentations (case_id);
CREATE INDEX segmentations_by_kin ON segmentations (kin);

CREATE TABLE results (
    uid TEXT PRIMARY KEY,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    replaces TEXT,
    patient_id TEXT NOT NULL,  -- as it says, which a correction may since have changed
    outcome TEXT NOT NULL,
    codes TEXT NOT NULL,  -- of its reasons, separated by spaces
    model TEXT,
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

-- See service_state.py.
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
INSERT INTO facts VALUES ('generation', 1);

CREATE TABLE models (
    checksum TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    summary TEXT NOT NULL,
    added REAL NOT NULL
);

-- The last is live. A rollback deletes it.
CREATE TABLE activations (id INTEGER PRIMARY KEY, checksum TEXT REFERENCES models);

CREATE TABLE scores (
    model TEXT NOT NULL REFERENCES models,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    probability REAL,
    variant TEXT,
    positive INTEGER,
    code TEXT,  -- why there is no probability
    side TEXT,
    scanned TEXT NOT NULL,
    size REAL NOT NULL,
    shifts TEXT NOT NULL,
    PRIMARY KEY (model, case_id)
);
CREATE INDEX scores_by_case ON scores (case_id);

CREATE TABLE clinical (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    patient_id TEXT NOT NULL,
    issuer TEXT NOT NULL,
    kind TEXT NOT NULL,  -- clinical or outcome
    name TEXT NOT NULL,
    value TEXT,
    side TEXT,
    date TEXT,
    source TEXT NOT NULL,
    entered TEXT NOT NULL
);
CREATE INDEX clinical_by_patient ON clinical (patient_id, issuer);
CREATE INDEX clinical_outcomes ON clinical (name) WHERE kind = 'outcome';
