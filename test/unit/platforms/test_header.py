import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saltern.platforms import Header, HeaderError, parse_header, read_header
from saltern.platforms.header import MAX_LENGTH


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("# platforms: [linux, esxi]\na: b\n", 1),
        ("# platforms: [linux, esxi]", 1),
        ("#!jinja|yaml\n# platforms: [linux, esxi]\n", 2),
        ("# Web servers.\n#\n\n  ## Platforms : [ Linux,ESXi, ]  # why\n", 4),
        ("---\n#platforms:['linux', \"esxi\", linux]\n", 2),
        ("\ufeff# About\r\n# platforms: [linux, esxi]\r\n", 2),
        ("# About\r# platforms: [linux, esxi]\r", 2),
        ("{# About #}\n# platforms: [linux, esxi]\n", 2),
        ("{#-\n  Platforms: Debian, RedHat\n-#}\n\n# platforms: [linux, esxi]\n", 5),
        ("{# About #}# platforms: [linux, esxi]\n", 1),
        ("{%- from 'map.jinja'\n import a %}\n{% set b = 1 %}\n# platforms: [linux, esxi]", 4),
        ("{% import_yaml 'a.yaml' as a %}\n# platforms: [linux, esxi]", 2),
        ('#!py\n"""About.\n\nMore."""\n# platforms: [linux, esxi]\n', 5),
        ("%YAML 1.1\n--- # platforms: [linux, esxi]\n", 2),
        ("\ufeff\ufeff\u200b#\xa0platforms:\xa0[linux,\xa0esxi]\n", 1),
    ],
)
def test_a_header_is_found_among_the_leading_comments(text, line):
    assert parse_header(text) == Header(("linux", "esxi"), line)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a:\n  file.managed:\n    - contents: |\n        # platforms: [linux]\n",
        "a: b\n#    platforms: [linux]\n",
        "a: b\n# Platforms: see the wiki\n",
        "# Supported platforms: Debian, RedHat\n",
        "# Platform-specific\n",
        "# Platform independent\n",
        "# Platforms differ, so see map.jinja.\n",
        "# Platform: whatever the team runs this year\n",
        "# platform-specific: yes\n",
        "# packages: [vim]\n",
    ],
)
def test_other_comments_are_not_headers(text):
    assert parse_header(text) is None


@pytest.mark.parametrize(
    ("comment", "meant"),
    [
        ("# platforms: linux", "linux"),
        ("# platforms: linux, esxi", "linux, esxi"),
        ("# platforms: [linux esxi]", "linux, esxi"),
        ("# platforms: [linux,, esxi]", "linux, esxi"),
        ("# platforms: [linux", "linux"),
        ("# platforms: [linux] esxi", "linux, esxi"),
        ("# platforms: []", "any"),
        ("# platforms:", "any"),
        ("# platforms [linux]", "linux"),
        ("# platforms = [linux]", "linux"),
        ("# platform: [linux]", "linux"),
        ("# platform: Linux", "linux"),
        ("# platfroms: [linux]", "linux"),
        ("# platform: windows, macos", "windows, macos"),
        ("# platform: billing, shop", "billing, shop"),
        ("# Platform: Windows and macOS only.", "windows, macos"),
        ("# platform: windows  # why", "windows"),
        ("# platform: 'windows'", "windows"),
        ("# platform:\n#   - windows", "any"),
        ("# platforms windows macos", "windows, macos"),
        ("# platforms - windows", "windows"),
        ("# platforms; [windows]", "windows"),
        ("# platforms\uff1a[windows]", "windows"),
        ("# platforms: (windows)", "windows"),
        ("# platforms: [\u201cwindows\u201d]", "windows"),
        ("# - platforms: [windows]", "windows"),
        ('# "platforms": ["windows"]', "windows"),
        ("#! platforms: [windows]", "windows"),
        ("# saltern.platforms: [windows]", "windows"),
        ("# Supported platforms: [windows]", "windows"),
    ],
)
def test_a_malformed_header_suggests_the_right_one(comment, meant):
    with pytest.raises(HeaderError) as error:
        parse_header(f"#!py\n{comment}\n")
    assert error.value.line == 2
    assert error.value.cause.endswith(f"Did you mean '# platforms: [{meant}]'?")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a: b\n# platforms: [linux]\n", 2),
        ("include: [a]\n\n# platform: linux\n", 3),
        ("{% if a %}\n# platforms: [linux]\n{% endif %}", 2),
        ("#!py\nimport os\n# platforms: [linux]\n", 3),
        ("{# platforms: [linux] #}\n", 1),
        ("{#- platforms: linux -#}\n", 1),
        ("{#\n  About.\n  platforms: [linux]\n#}\n", 3),
        ("{#\n# platforms: [linux]\n#}\n", 2),
        ('#!py\n"""\nplatforms: [linux]\n"""\n', 3),
    ],
)
def test_a_header_in_the_wrong_place_is_an_error(text, line):
    with pytest.raises(HeaderError, match=rf"line {line}: .* here. Make '# platforms: \[linux\]'"):
        parse_header(text)


@pytest.mark.parametrize("between", ["", "a: b"])
def test_a_second_header_is_an_error(between):
    with pytest.raises(HeaderError, match=r"line 3: a second .* line 1"):
        parse_header(f"# platforms: [linux]\n{between}\n# platforms: [esxi]\n")


def test_only_a_header_has_a_longest_length():
    assert parse_header("#" + " " * 10**6 + "x\n# platforms: [any]").line == 2
    with pytest.raises(HeaderError, match=f"longer than {MAX_LENGTH}"):
        parse_header("# platforms: [" + "a, " * 10**6 + "]")


def test_bad_encoding_does_not_hide_the_header(tmp_path):
    (tmp_path / "a.sls").write_bytes(b"# caf\xe9\n# platforms: [linux]\n")
    assert read_header(tmp_path / "a.sls") == Header(("linux",), 2)


PIECES = [
    *"#[],:='\" \t\n\r\0\ufeff\x85\u212a",
    "# platforms: [",
    "platform",
    "linux",
    "---",
    "{#",
    "#}",
    "]\n",
]
NAMES = st.lists(
    st.from_regex(r"[A-Za-z][A-Za-z0-9_]{0,8}", fullmatch=True), min_size=1, max_size=5
)


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join))
def test_any_text_gives_a_header_that_reads_back_or_a_header_error(text):
    for candidate in (text, f"# platforms: [{text}", f"# platforms: [a, {text}]"):
        try:
            header = parse_header(candidate)
        except HeaderError as error:
            assert 1 <= error.line <= len(candidate.splitlines())
            continue
        # Whatever starts as a header is never taken for an ordinary comment.
        assert header or candidate == text
        if header:
            again = parse_header(f"# platforms: [{', '.join(header.platforms)}]")
            assert again.platforms == header.platforms


@given(NAMES, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\ufeff"]), st.text())
def test_a_header_survives_any_editor_and_any_body(names, newline, mark, body):
    text = mark + newline.join(["#!py", f"# platforms: [{', '.join(names)}]", f"a{body}"])
    assert parse_header(text) == Header(tuple(dict.fromkeys(map(str.lower, names))), 2)
