# Pushing the tag vX.Y.Z publishes the image. The Action's tag then moves to a commit on top of
# that release whose action.yml names the image, so users' jobs pull it instead of building it.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

env:
  ACTION_TAG: v1

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the Action's tag
      packages: write # the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build the image and try it
        run: |
          docker build --tag driftgate \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm driftgate --version | grep --word-regexp --fixed-strings "${GITHUB_REF_NAME#v}"
          docker run --rm --volume "$PWD:/repo" --workdir /repo driftgate \
            run examples/eval --store /tmp/driftgate.db
      - name: Publish the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for tag in "$GITHUB_REF_NAME" "$ACTION_TAG" latest; do
            docker tag driftgate "$image:$tag"
            docker push "$image:$tag"
          done
          .github/pin-image "$image:$GITHUB_REF_NAME" action.yml
      - name: Move the Action's tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git config user.name "$GITHUB_ACTOR"
          git config user.email "$GITHUB_ACTOR_ID+$GITHUB_ACTOR@users.noreply.github.com"
          git commit --message "Run the published image of $GITHUB_REF_NAME" action.yml
          gh auth setup-git
          git push --force origin "HEAD:refs/tags/$ACTION_TAG"
