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
# In mm3. Only where no feature gives the volume, by which a patient's largest lesion is chosen.
VOLUME = "lesion_volume"
# Of the same lesion after treatment.
LATER_STUDY = "later_study_uid"
LATER_SEGMENTATION = "later_segmentation"
LATER_SEGMENT = "later_segment_number"
# In each row, so that the parameters survive whatever the table is joined with or saved as.
PARAMETERS = "extraction_parameters"
