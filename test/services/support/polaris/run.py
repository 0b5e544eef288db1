"""Reads a run's config files, as Polaris's module of this name does."""
import configparser
import os


def setup_config(base_work_dir, config_filepath):
    config = configparser.ConfigParser()
    config.read(os.path.join(base_work_dir, config_filepath))
    return config
