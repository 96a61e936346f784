"""Uses the Hub at HF_ENDPOINT through huggingface_hub: real_client.py upload|download REPO FOLDER."""

import sys

from huggingface_hub import HfApi


def main(action: str, repo: str, folder: str) -> None:
    api = HfApi()
    assert api.endpoint.startswith("http://127.0.0.1:")
    assert api.whoami()["auth"]["accessToken"]["role"] == "write"
    if action == "upload":
        assert not api.repo_exists(repo)
        api.create_repo(repo, private=True)
        api.create_repo(repo, private=True, exist_ok=True)
        api.upload_folder(repo_id=repo, folder_path=folder, parent_commit=api.model_info(repo).sha)
    else:
        api.snapshot_download(repo, local_dir=folder)
    assert api.model_info(repo).private


if __name__ == "__main__":
    main(*sys.argv[1:])
