"""The service's log. Cases appear in it by number, never by a name, an ID or a UID."""

import logging

from nacrad.imaging.dicom import silence_libraries


def configure(quiet: bool = False) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("nacrad_service").setLevel(logging.ERROR if quiet else logging.INFO)
    silence_libraries()
