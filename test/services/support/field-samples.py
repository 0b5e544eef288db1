"""Writes two runs, `run` and `reference`, into the present directory. Each task is named after how they differ."""
import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import xarray
from polaris import Component, Step, Task

USUAL = np.array([[1.0, 0.0, np.nan, -40.0]])
LARGE = np.ones((2, 3, 800_000), 'f4')


def changed(values, index, value):
    copy = values.copy()
    copy.flat[index] = value
    return copy


# The run's field and the reference's. None stands for no file, and a text for a file with that text.
CASES = {
    'same': (USUAL, USUAL),
    'other-bits': (changed(changed(USUAL, 1, -0.0), 2, -np.nan).astype('f4'), USUAL),
    'changed': (changed(changed(USUAL, 0, 4.0), 3, -44.0), USUAL),
    'last-bit': (changed(USUAL, 0, 1 + 2**-52), USUAL),
    'beside-fill': (np.array([2.0, -1e34]), np.array([1.0, -1e34])),
    'nan': (changed(USUAL, 0, np.nan), USUAL),
    'nan-moved': (USUAL[:, ::-1], USUAL),
    'infinite': (changed(USUAL, 0, np.inf), USUAL),
    'finite': (changed(USUAL, 2, 0.0), USUAL),
    'shape': (USUAL.T, USUAL),
    'large': (changed(LARGE, -1, 1.5), LARGE),
    'no-file': (USUAL, None),
    'unreadable': ('not netCDF', USUAL),
    'no-variable': (USUAL, USUAL),
    'unfinished': (USUAL, USUAL),
    'cached': (USUAL, None),
}


class MakesDirectory:
    def __reduce__(self):
        return os.mkdir, ('made-by-pickle',)


def made(kind, **attributes):
    instance = kind()
    vars(instance).update(attributes)
    return instance


def write_task(run, name, values):
    folder = Path(run, name, 'forward')
    (folder / 'plots').mkdir(parents=True)
    (folder / 'plots/final.png').touch()
    if name != 'unfinished':
        (folder / 'polaris_step_complete.log').touch()
    if isinstance(values, str):
        (folder / 'output.nc').write_text(values)
    elif values is not None:
        dims = ('Time', 'nCells', 'nVertLevels')[:values.ndim]
        xarray.Dataset({'Salinity': (dims, values)}).to_netcdf(folder / 'output.nc')
    Path(run, name, 'task.cfg').write_text(f'[{name}]\nsteps_to_run = forward\n')
    config = SimpleNamespace(filepath=f'{name}/task.cfg')
    steps = {
        step: made(Step, path=f'{name}/{step}', config=config, cached=name == 'cached', extra=MakesDirectory(),
                   component=made(Component, names={'salinity': 'Salinity'}),
                   validate_vars={Path('output.nc'): ['density' if name == 'no-variable' else 'salinity']})
        for step in ('forward', 'not-run-by-default')
    }
    return made(Task, name=name, path=name, config=config, steps=steps)


for side, run in enumerate(('run', 'reference')):
    tasks = {name: write_task(run, name, pair[side]) for name, pair in CASES.items()}
    Path(run, 'suite.pickle').write_bytes(pickle.dumps(dict(tasks=tasks)))
