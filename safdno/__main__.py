"""Run the command line as ``python -m safdno``, the form that torchrun needs."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # `-m` puts the working folder first on the path, where a user's own operators.py or
    # validation.py would hide our packages.
    if sys.path and Path(sys.path[0]).resolve() == Path.cwd():
        sys.path.append(sys.path.pop(0))

    from safdno.cli import main

    sys.exit(main())
