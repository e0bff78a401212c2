from tests.support.fixtures.init_and_doctor import _own_folder_and_environment, github, model, remotes, slack

__all__ = ["_own_folder_and_environment", "github", "model", "remotes", "slack"]
