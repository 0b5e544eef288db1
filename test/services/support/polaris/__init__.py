"""As much of Polaris as fields.py touches, under Polaris's names."""
import xarray


class Component:
    def open_model_dataset(self, filename, config):
        ds = xarray.open_dataset(filename)
        return ds.rename({native: name for name, native in self.names.items() if native in ds})


class Step:
    cached = False


class Task:
    pass
