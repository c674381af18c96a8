# For GitLab CI, as .gitlab-ci.yml. `saltern init` puts it there.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: python:3.12
  cache:
    paths: [.venv]
  # A merge request's pipeline does not fetch the other branches by itself.
  before_script:
    - git fetch --quiet origin '+refs/heads/*:refs/remotes/origin/*'
    - git remote set-head origin "$CI_DEFAULT_BRANCH"

variables:
  # The merge with base needs the whole history.
  GIT_DEPTH: '0'
  GIT_SUBMODULE_STRATEGY: normal

check:
  script:
    - bin/saltern check

# A job's own token may not comment. Put a project access token with the scope `api` into the masked
# variable SALTERN_GITLAB_TOKEN. Without it, the diff is in the job's log.
diff:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - bin/saltern diff "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" HEAD --markdown > .git/diff.md || status=$?
    - cat .git/diff.md
    - |
      if [ -n "$SALTERN_GITLAB_TOKEN" ] && [ -s .git/diff.md ]; then
        echo "PRIVATE-TOKEN: $SALTERN_GITLAB_TOKEN" |
          curl --fail --silent --show-error --output /dev/null --header @- --data-urlencode body@.git/diff.md \
            "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
    # The exit code 1 means only that something would change.
    - '[ "${status:-0}" -le 1 ]'
