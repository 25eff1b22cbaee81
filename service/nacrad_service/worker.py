"""The worker process. A crash in a decoder or a kernel costs it, and not the service."""

import errno
import multiprocessing
import signal
from multiprocessing.connection import Connection
from typing import cast

from nacrad import Refusal
from nacrad.bundle.archive import Archive
from nacrad_service import logs
from nacrad_service.jobs import Concluded, Crashed, Job, Unchanged, Waiting
from nacrad_service.loop import without_values
from nacrad_service.settings import Settings

Answer = Waiting | Unchanged | Concluded | Crashed
# These would fail any case, so none is blamed for them.
_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.EACCES, errno.EMFILE)


class Worker:
    def __init__(self, bundle: Archive | Refusal | None, settings: Settings) -> None:
        self._seconds = settings.analysis_seconds
        # Spawned, because forking a process that has threads is not safe.
        context = multiprocessing.get_context("spawn")
        self._pipe, self._far_end = context.Pipe()
        self._process = context.Process(target=_work, args=(self._far_end,), daemon=True)
        self._setup = bundle, settings
        self._warm = False
        self.model_problem: Refusal | None = None

    def start(self) -> None:
        """Returns when it is warm."""
        self._process.start()
        self._far_end.close()
        self._pipe.send(self._setup)
        self.model_problem = self._pipe.recv()
        self._warm = True

    @property
    def ready(self) -> bool:
        return self._warm and self._process.is_alive()

    def run(self, job: Job) -> Answer:
        try:
            self._pipe.send(job)
            if not self._pipe.poll(self._seconds):
                self.kill()
                return Crashed(f"it took more than {self._seconds:g} s")
            answer: Answer | OSError = self._pipe.recv()
        except (EOFError, OSError):
            self.kill()
            return Crashed("the worker process died")
        if isinstance(answer, OSError):
            raise answer
        return answer

    def kill(self) -> None:
        """Safe at any moment: a result counts only once the service has recorded it."""
        self._warm = False
        if self._process.pid:
            self._process.kill()
            self._process.join()


def _work(pipe: Connection) -> None:
    # Ctrl-C reaches the whole process group; the service decides when its worker ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logs.configure()
    from nacrad_service.attempt import attempt, prepare

    try:
        analyst, problem = prepare(*pipe.recv())
        pipe.send(problem)
        while True:
            job = pipe.recv()
            try:
                answer: Answer | OSError = attempt(analyst, job)
            except Exception as error:
                of_machine = isinstance(error, OSError) and error.errno in _MACHINE_FAULTS
                answer = cast(OSError, error) if of_machine else Crashed(without_values(error))
            pipe.send(answer)
    except (EOFError, ConnectionError):
        return  # The service has gone.
