"""Reads the fields that Polaris compares in a finished run. It runs in Polaris's environment, and writes nothing in a run.

    fields.py list RUN SUITE LIST    writes the run's list, which field-list.ts describes
    fields.py size LIST REFERENCE    prints a line for each field that the two lists give one shape and two hashes
"""
import hashlib
import json
import math
import os
import pathlib
import pickle
import sys

import numpy as np
from polaris import Component, Step, Task
from polaris.run import setup_config

CELLS_AT_ONCE = 1 << 21
# The models mark unused cells with numbers this large, not always declared. They say nothing of a field's magnitude.
FILL = 1e30
IMAGES = ('.png', '.jpg', '.jpeg', '.gif', '.svg')


class Inert(dict):
    """Takes the place of a pickled object: it keeps its attributes and items, and runs none of its code."""

    def __init__(self, *_, **__):
        pass

    def __setstate__(self, state):
        for part in state if isinstance(state, tuple) else [state]:
            if isinstance(part, dict):
                vars(self).update(part)

    def __call__(self, *_):
        return Inert()

    def extend(self, _):
        pass

    append = extend
    __hash__ = object.__hash__


class InertList(list):
    __setstate__ = Inert.__setstate__


class SuiteUnpickler(pickle.Unpickler):
    """A run may be another user's, and a pickle can call any function. This makes only tasks, steps and components."""

    def find_class(self, module, name):
        if module.split('.')[0] == 'polaris' and '.' not in name:
            found = super().find_class(module, name)
            if isinstance(found, type) and issubclass(found, (Component, Step, Task)):
                return found
        if name == 'PosixPath':
            return pathlib.PurePosixPath
        return InertList if name == 'CommentedSeq' else Inert


def steps_by_task(run, suite):
    """The steps that `polaris serial` runs, and so compares."""
    with open(os.path.join(run, f'{suite}.pickle'), 'rb') as file:
        tasks = SuiteUnpickler(file).load()['tasks'].values()
    found = {}
    for task in tasks:
        names = setup_config(run, task.config.filepath).get(task.name, 'steps_to_run').replace(',', ' ').split()
        found[task.path] = [task.steps[name] for name in names if not task.steps[name].cached]
    return found


def compared_files(step):
    return {os.path.normpath(os.path.join(step.path, name)): names for name, names in step.validate_vars.items()}


def open_dataset(run, step, path):
    """Opens a file as Polaris does, which renames the model's variables and derives some."""
    return step.component.open_model_dataset(path, setup_config(run, step.config.filepath))


def slabs(variable):
    """A variable's cells in order, a few megabytes at a time."""
    if variable.size <= CELLS_AT_ONCE:
        yield variable.values.ravel()
        return
    rows = CELLS_AT_ONCE // (variable.size // variable.shape[0])
    for start in range(0, variable.shape[0], max(rows, 1)):
        yield from slabs(variable[start:start + rows] if rows else variable[start])


def numbers(slab):
    """Doubles in which equal values have equal bits: there is one zero and one NaN."""
    values = slab.astype('<f8') + 0.0
    values[np.isnan(values)] = np.nan
    return values


def is_numeric(variable):
    return variable.dtype.kind in 'biuf'


def count(mask):
    return int(np.count_nonzero(mask))


def describe(variable):
    digest, magnitude, nan, infinite = hashlib.sha256(), 0.0, 0, 0
    for slab in slabs(variable):
        if not is_numeric(variable):
            digest.update(repr(slab.tolist()).encode())
            continue
        values = numbers(slab)
        digest.update(values)
        sizes = np.abs(values)
        magnitude = float(sizes.max(initial=magnitude, where=sizes < FILL))
        nan += count(np.isnan(values))
        infinite += count(np.isinf(values))
    shape = ', '.join(f'{dim}={size}' for dim, size in zip(variable.dims, variable.shape))
    return dict(shape=shape, hash=digest.hexdigest(), magnitude=magnitude, nan=nan, infinite=infinite)


def describe_file(run, step, file, names):
    """Each variable's description, or why there is none."""
    path = os.path.join(run, file)
    if not os.path.exists(os.path.join(run, step.path, 'polaris_step_complete.log')):
        return dict.fromkeys(names, 'unfinished')
    if not os.path.exists(path):
        return dict.fromkeys(names, 'no file')
    try:
        with open_dataset(run, step, path) as ds:
            return {name: describe(ds[name].variable) if name in ds else 'no variable' for name in names}
    except (OSError, RuntimeError, ValueError) as error:
        print(f'{path}: {error}')
        return dict.fromkeys(names, 'unreadable')


def plots_of(run, step):
    for folder, _, names in os.walk(os.path.join(run, step.path)):
        yield from (os.path.relpath(os.path.join(folder, name), run) for name in names if name.lower().endswith(IMAGES))


def write_list(run, suite, output):
    tasks, files = {}, {}
    for task, steps in steps_by_task(run, suite).items():
        for step in steps:
            for file, names in compared_files(step).items():
                known = files.setdefault(file, {})
                if not known.keys() >= set(names):
                    known.update(describe_file(run, step, file, names))
        tasks[task] = dict(
            files=sorted({file for step in steps for file in compared_files(step)}),
            plots=sorted({plot for step in steps for plot in plots_of(run, step)}),
        )
    with open(output, 'w') as file:
        json.dump(dict(format=1, run=run, suite=suite, tasks=tasks, files=files), file, allow_nan=False)


def size_of(variable, reference):
    """The norms over the cells that are finite on both sides, and how many other cells changed."""
    linf, l2, nan, infinite, finite = 0.0, 0.0, 0, 0, 0
    for ours, theirs in zip(map(numbers, slabs(variable)), map(numbers, slabs(reference))):
        both = np.isfinite(ours) & np.isfinite(theirs)
        errors = np.abs(ours[both] - theirs[both])
        linf = float(errors.max(initial=linf))
        l2 = math.hypot(l2, np.hypot.reduce(errors[errors > 0], initial=0.0))
        nan += count(np.isnan(ours) & ~np.isnan(theirs))
        infinite += count(np.isinf(ours) & (ours != theirs))
        finite += count(np.isfinite(ours) & ~both)
    most = sys.float_info.max
    return dict(linf=min(linf, most), l2=min(l2, most), nan=nan, infinite=infinite, finite=finite)


def read_json(path):
    with open(path) as file:
        return json.load(file)


def have_other_values(field, other):
    are_listed = isinstance(field, dict) and isinstance(other, dict)
    return are_listed and field['shape'] == other['shape'] and field['hash'] != other['hash']


def print_sizes(list_path, reference_path):
    ours, theirs = read_json(list_path), read_json(reference_path)
    run = ours['run']
    tasks = steps_by_task(run, ours['suite'])
    steps = {file: step for steps in tasks.values() for step in steps for file in compared_files(step)}
    for file, fields in ours['files'].items():
        others = theirs['files'].get(file, {})
        names = [name for name, field in fields.items() if have_other_values(field, others.get(name))]
        if not names:
            continue
        with open_dataset(run, steps[file], os.path.join(run, file)) as ds:
            with open_dataset(run, steps[file], os.path.join(theirs['run'], file)) as reference:
                for name in names:
                    if is_numeric(ds[name]) and is_numeric(reference[name]):
                        size = size_of(ds[name].variable, reference[name].variable)
                        print('\nsize', json.dumps(dict(file=file, variable=name, **size)), flush=True)


if __name__ == '__main__':
    dict(list=write_list, size=print_sizes)[sys.argv[1]](*sys.argv[2:])
