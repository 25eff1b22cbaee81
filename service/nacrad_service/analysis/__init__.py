"""From a segmentation and its images to findings. It touches no socket and no database."""
