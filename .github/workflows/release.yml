name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: dtolnay/rust-toolchain@master
        with: { toolchain: "1.95", targets: "${{ matrix.target }}" }
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: cargo xtask dist --only-zip --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v7
        with: { name: "${{ matrix.target }}", path: target/dist/*.zip, if-no-files-found: error }

  image:
    needs: build
    strategy:
      matrix:
        include:
          - { os: ubuntu-latest, arch: amd64 }
          - { os: ubuntu-24.04-arm, arch: arm64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
      - name: Build, try and push this architecture's image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/tenancy:${GITHUB_REF_NAME#v}-${{ matrix.arch }}"
          docker build --file deploy/Dockerfile --tag "$image" .
          test "$(docker run --rm "$image" --version)" = "tenancy ${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$image"
        env:
          GH_TOKEN: ${{ github.token }}

  publish:
    needs: [build, image]
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
      - uses: dtolnay/rust-toolchain@master
        with: { toolchain: "1.95" }
      - uses: actions/download-artifact@v8
        with: { path: target/dist, merge-multiple: true }
      - name: Check that the tag is this version's, and that it is frozen
        run: |
          test -f "target/dist/terraform-provider-tenancy_${GITHUB_REF_NAME#v}_linux_amd64.zip"
          test -d "acceptance/tests/data/releases/${GITHUB_REF_NAME#v}"
      - id: key
        uses: crazy-max/ghaction-import-gpg@v7
        with:
          gpg_private_key: ${{ secrets.GPG_PRIVATE_KEY }}
          passphrase: ${{ secrets.GPG_PASSPHRASE }}
      - run: cargo xtask dist --only-sign --test
        env:
          GPG_FINGERPRINT: ${{ steps.key.outputs.fingerprint }}
      - name: Join the images under the version's tag
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/tenancy:${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
        env:
          GH_TOKEN: ${{ github.token }}
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes target/dist/*tenancy_* target/dist/signing-key.asc
        env:
          GH_TOKEN: ${{ github.token }}
