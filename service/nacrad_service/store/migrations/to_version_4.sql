-- This copies the tables of format 3, which are set aside as `old_`, into those of format 4.
-- The running time starts at the date of the upgrade, so the old times keep their meaning.

INSERT INTO users SELECT * FROM old_users;
INSERT INTO facts SELECT * FROM old_facts;
INSERT INTO models SELECT * FROM old_models;
INSERT INTO activations (id, checksum) SELECT * FROM old_activations;
INSERT INTO scores SELECT * FROM old_scores;
INSERT INTO audit SELECT *, min(time, :now) FROM old_audit;
INSERT INTO clinical (id, patient_id, issuer, kind, name, value, side, date, source, entered, noted)
SELECT *, min(ifnull(strftime('%s', entered, '+1 day') + 0, :now), :now) FROM old_clinical;

INSERT INTO series
SELECT uid, study_uid, frame_uid, patient_id, issuer, accession, expires, min(last_input, :now),
    sender, last_input, '', '', ''
FROM old_series;
INSERT INTO instances SELECT * FROM old_instances;
INSERT INTO series_patients SELECT uid, patient_id, issuer FROM series;

INSERT INTO cases
SELECT id, created, seg_uid, seg_series, '[]', source_key, source_is_series, source_study,
    study_uid, patient_id, issuer, patient_name, accession, study_date
FROM old_cases;
INSERT INTO segmentations (uid, series_uid, study_uid, patient_id, issuer, patient_name, accession,
    study_date, source_key, source_is_series, source_study, source_frame, retracted, case_id)
SELECT uid, series_uid, study_uid, patient_id, issuer, patient_name, accession, study_date,
    source_key, source_is_series, source_study,
    iif(source_is_series, ifnull((SELECT frame_uid FROM series WHERE uid = source_key), ''),
        source_key),
    iif(uid = seg_uid, retracted, NULL), id
FROM old_segmentations JOIN old_cases ON id = case_id;
INSERT INTO schedules
SELECT id, min(last_input, :now), state, min(due, :now), is_errand, lacks, scope, revision,
    wake_revision, iif(due IS NULL AND state IN ('predicted', 'measured'), revision, NULL),
    rewritten, looks, strikes, renewal IS NOT NULL, scored,
    iif(due IS NULL AND state != 'analysing', NULL, 'other')
FROM old_cases;
INSERT INTO retrievals
SELECT id, min(ask_due, :now), asks, ask_problem, expected, growing, complete_revision
FROM old_cases;
INSERT INTO holds
SELECT id, min(idle_since, :now), holds_images, purged_images, purged_others FROM old_cases;
INSERT INTO conclusions (case_id, result_uid, sides, last_sides)
SELECT id, result_uid, sides, sides FROM old_cases WHERE result_uid IS NOT NULL;
INSERT INTO exports SELECT id, exported FROM old_cases WHERE exported IS NOT NULL;
INSERT OR IGNORE INTO staged SELECT staged_uid FROM old_cases WHERE staged_uid IS NOT NULL;

-- Every result was in the series of number 1. One that was left under a patient ID that has since
-- been corrected is withheld, so that the next analysis of its case retracts it.
INSERT INTO results
SELECT uid, id, seg_uid, iif(source_study = '' OR outcome = 'refused', study_uid, source_study),
    own.patient_id, '', iif(own.patient_id = old_cases.patient_id, patient_name, ''), accession,
    study_date, 1, own.created, outcome, codes, model,
    CASE
        WHEN uid = result_uid AND (retracted IS NULL OR codes = 'retracted') THEN 'current'
        WHEN uid = result_uid THEN 'withheld'
        WHEN own.patient_id != old_cases.patient_id AND codes != 'retracted' THEN 'withheld'
        ELSE 'replaced'
    END,
    '{}'
FROM old_results AS own JOIN old_cases ON id = case_id;

-- The first start works out anew which of the waiting files are still owed.
INSERT INTO outbox
SELECT id, result_uid, form, destination, min(made, :now), iif(delivered IS NULL, 0, NULL),
    attempts, problem, 0, 1, delivered, case_id
FROM old_outbox JOIN results ON uid = result_uid;
INSERT INTO destinations SELECT DISTINCT destination FROM outbox;

-- The numbers of erased rows stay used.
DELETE FROM sqlite_sequence WHERE 'old_' || name IN (SELECT name FROM sqlite_sequence);
UPDATE sqlite_sequence SET name = substr(name, 5) WHERE name LIKE 'old_%';
