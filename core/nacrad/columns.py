"""The descriptive columns that `nacrad extract` writes and `nacrad train` understands."""

PATIENT = "patient_id"
# What other tables call it.
IDS = (PATIENT, "id", "pid", "patient", "subject_id", "subject", "case_id", "mrn")
SEGMENTATION = "segmentation"
SEGMENT = "segment_number"
STUDY = "study_uid"
IS_TUMOUR = "is_tumour"
SITE = "body_site"
MODALITY = "modality"
MANUFACTURER = "manufacturer"
CONTRAST = "contrast"
KERNEL = "kernel"
ORIENTATION = "orientation"
SPACING = ("spacing_x", "spacing_y", "spacing_z")
# In each row, so that the parameters survive whatever the table is joined with or saved as.
PARAMETERS = "extraction_parameters"
