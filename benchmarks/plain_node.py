"""What a researcher would write as a node: pynetdicom, SimpleITK, default pyradiomics, highdicom.

It is told how many objects will come, and so waits for nothing.
"""

import logging
import sys
import threading
from pathlib import Path

import highdicom as hd
from pydicom import dcmread
from pydicom.sr.codedict import codes
from pynetdicom import AE, AllStoragePresentationContexts, evt

from plain_script import measure

port, pacs_port, expected, wavelet = map(int, sys.argv[1:5])
folder, received, complete = Path(sys.argv[5]), [], threading.Event()
(folder / "ct").mkdir(parents=True)


def store(event):
    is_seg = event.request.AffectedSOPClassUID.name.startswith("Segmentation")
    path = folder / ("seg.dcm" if is_seg else f"ct/{len(received)}.dcm")
    path.write_bytes(event.encoded_dataset())
    received.append(path)
    if len(received) == expected:
        complete.set()
    return 0


def report(features):
    seg = hd.seg.segread(folder / "seg.dcm")
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(hd.UID(), "lesion"),
        measurements=[
            hd.sr.Measurement(
                codes.SCT.Volume,
                float(features["original_shape_VoxelVolume"]),
                codes.UCUM.CubicMillimeter,
            )
        ],
    )
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(), codes.LN.CTUnspecifiedBodyRegion, [group]
    )
    evidence = [seg, dcmread(received[1], stop_before_pixels=True)]
    return hd.sr.Comprehensive3DSR(evidence, content, hd.UID(), 1, hd.UID(), 1)


logging.disable(logging.ERROR)
ae = AE("PLAIN")
ae.supported_contexts, ae.maximum_pdu_size = AllStoragePresentationContexts, 0
ae.add_requested_context(hd.sr.sop.Comprehensive3DSRStorage)
ae.start_server(("127.0.0.1", port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
print("Ready", flush=True)
complete.wait()
result = report(measure(folder, wavelet))
association = ae.associate("127.0.0.1", pacs_port)
association.send_c_store(result)
association.release()
ae.shutdown()
