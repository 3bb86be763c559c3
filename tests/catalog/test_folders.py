import pytest

from skill_router.catalog import load


def front(*lines, body="Do it."):
    return "\n".join(["---", *lines, "---", body])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Convert units: length, mass", None),
        ("Fix issue #12 in C# code", None),
        ("[beta] Sends mail", None),
        ("[draft]", None),
        ("@team `quoted` *starred*", None),
        ("&more !important", None),
        ("no", None),
        ("1.10", None),
        ('"Deploy" or "ship": both', None),
        ("转换单位：长度、质量", None),
        ("Use when:\n  asked to: convert", "Use when: asked to: convert"),
        ('"Quoted: \\"text\\""', 'Quoted: "text"'),
        (">\n  Folded\n  text", "Folded text"),
        ("|\n  One\n  ---\n  roles: two", "One\n---\nroles: two"),
    ],
)
def test_a_description_is_read_whole(write, written, meant):
    text = "\ufeff\n" + front(f"description: {written}", "", "roles: admin").replace("\n", "\r\n")
    (skill,) = load(write("convert/skill.MD", text).parent)
    assert (skill.name, skill.description) == ("convert", meant or written)
    assert (skill.roles, skill.body) == (("admin",), "Do it.")


@pytest.mark.parametrize("rest", ["", "Some prose.\n", "# Title\n\nSome prose.\n\n---\nMore."])
def test_front_matter_that_never_closes_is_reported(write, faults, rest):
    for name in "abcd":
        write(f"{name}/SKILL.md", front("description: Fine"))
    write("e/SKILL.md", f"---\nname: e\n{rest}")
    (fault,) = faults()
    assert fault.startswith(("e/SKILL.md:1: ", "e/SKILL.md:5: "))
    assert "`---`" in fault


@pytest.mark.parametrize(
    "line",
    [
        *("roles: [admin", "roles:", "roles: {admin: 1}", "roles：admin", "roles admin"),
        *("role: admin", "rolse: admin", "allowed_roles: [admin]", "metadata: {roles: {a: 1}}"),
        *("metadata: {roles: [admin", "require_permission: true", "needs-approval: true"),
        *("requires_permission: maybe", "side_effects: true", "mode: sytem", "status: gone"),
        *("disable-model-invocation: sometimes", "allowed-tools: [Read, Write"),
        *("allowed-tools: Bash(git:*", "allowed-tools: {Read: yes}", "timeout: -1"),
        *("timeout: true", "timeout_ms: 5", "isolation: docker", "lock_key: 'order:{typo}'"),
        *("success_condition: open('x')", "success_condition: a ==", "description: Again"),
    ],
)
def test_a_rule_that_cannot_be_read_refuses_the_skill(write, faults, line):
    write("a/SKILL.md", front("description: Fine", line))
    (fault,) = faults()
    assert fault.startswith("a/SKILL.md:3: ")


@pytest.mark.parametrize(
    "text",
    [
        front("description: Fine", "  roles: [admin]"),
        "name: a\nroles: [admin]\n---\nDo it.",
        *(above + front("roles: [admin]") for above in ("# Title\n\n", "```md\n", "\u200b")),
    ],
)
def test_a_misplaced_rule_is_not_taken_for_prose(write, faults, text):
    write("a/SKILL.md", text)
    assert faults()[0].startswith("a/SKILL.md:")


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("Roles: admin, sales", "roles", ("admin", "sales")),
        ("roles:\n- no\n- 7", "roles", ("no", "7")),
        ("roles:[admin]", "roles", ("admin",)),
        ("roles:\xa0[admin,\xa0sales]", "roles", ("admin", "sales")),
        ("metadata:\n  roles: admin", "roles", ("admin",)),
        ("requiresPermission: yes", "requires_permission", True),
        ("disable-model-invocation: true", "mode", "system"),
        ("allowed-tools: Bash(git add:*), Read", "allowed_tools", ("Bash(git add:*)", "Read")),
        ("version: 1.10", "version", "1.10"),
        ("cache-ttl: 5m", "cache_ttl", 300),
        ("examples: one, and only one", "examples", ("one, and only one",)),
        ("model: opus\nargument-hint: [a] [b]", "mode", "auto"),
    ],
)
def test_rules_are_read_as_people_write_them(write, line, field, value):
    (skill,) = load(write("a/SKILL.md", front(line)))
    assert getattr(skill, field) == value


def test_a_whole_folder_loads_without_running_its_code(write, tmp_path):
    write("x/a/SKILL.md", "# Adder\n\nAdds numbers.\n\nMore.")
    write("x/a/Schema.JSON", {"properties": {"n": {"type": "integer"}}})
    write("x/a/META.yml", "roles: [sales]\n")
    write("x/a/Run.py", "raise SystemExit")
    write("x/a/assets/tools.json", "{broken")
    write("x/a/inner/SKILL.md", "Nested.")
    write(".agents/skills/b/SKILL.md", "Hidden folder.")
    write("node_modules/c/SKILL.md", "Someone else's.")
    write("tools.py", "raise SystemExit")
    (tmp_path / "x/loop").symlink_to(tmp_path)
    skills = {skill.name: skill for skill in load(tmp_path)}
    assert skills.keys() == {"a", "b", "inner"}
    assert (skills["a"].description, skills["a"].roles) == ("Adder. Adds numbers.", ("sales",))
    assert skills["a"].parameters == {"type": "object", "properties": {"n": {"type": "integer"}}}


def test_the_digest_follows_content_and_code_but_not_place(write):
    def digest(folder, code):
        write(f"{folder}/a/run.py", code)
        (skill,) = load(write(f"{folder}/a/SKILL.md", "Runs."))
        assert folder not in skill.model_dump_json()
        return skill.digest

    assert digest("here", "x = 1\n") == digest("there", "x = 1\r\n") != digest("edit", "x = 2\n")


def test_all_faults_come_in_one_go(write, faults):
    for name in "abcdef":
        write(f"{name}/SKILL.md", front("roles: [a]"))
    write("a/meta.yaml", "timeout: 5\ncolour: red\n")
    write("b/meta.yaml", "roles: [b]\n")
    write("c/schema.json", '{\n"type": }')
    write("d/meta.json", {"roles": ["admin"]})
    write("e/SKILL.md", "Größe".encode("latin-1"))
    write("f/SKILL.md", "")
    write("g/run.py", "")
    write("g/meta.yaml", "")
    assert sorted(fault.split(": ")[0] for fault in faults()) == [
        *("a/meta.yaml:2", "b/meta.yaml:1", "c/schema.json:2", "d/meta.json"),
        *("e/SKILL.md:1", "f/SKILL.md:1", "g"),
    ]


def test_a_name_that_an_editor_lengthened_does_not_hide_a_skill(write, faults):
    write("a/SKILL.md", "Fine.")
    write("b/SKILL.md.txt", "Fine too.")
    assert faults() == ["b/SKILL.md.txt: its name ends in .txt. Remove that."]


def test_a_duplicate_names_both_sources(write, faults):
    write("a/SKILL.md", front("name: same"))
    write("b/SKILL.md", front("name: same"))
    (fault,) = faults()
    assert "a/SKILL.md" in fault and "b/SKILL.md" in fault


def test_versions_hang_off_the_active_one(write, tmp_path):
    write("a/SKILL.md", front("name: s", "version: 2", "status: canary", "share: 10%"))
    write("b/SKILL.md", front("name: s", "version: 1"))
    (skill,) = load(tmp_path)
    assert (skill.version, [(v.version, v.share) for v in skill.versions]) == ("1", [("2", 0.1)])
    assert (
        skill.model_validate_json(skill.model_dump_json(exclude_defaults=True)).digest
        == skill.digest
    )


@pytest.mark.parametrize(("needs", "cause"), [("a", "a -> b -> a"), ("c", "not in the catalog")])
def test_dependencies_must_exist_and_end(write, faults, needs, cause):
    write("a/SKILL.md", front("depends_on: b"))
    write("b/SKILL.md", front(f"depends_on: {needs}"))
    assert cause in faults()[0]


def test_an_empty_or_missing_catalog_is_a_fault(faults, tmp_path):
    assert "no skill was found" in faults()[0]
    assert "no such file" in faults(tmp_path / "typo")[0]


def test_code_in_a_subfolder_is_part_of_the_skill(write):
    folder = write("tax/SKILL.md", "Work out a tax.").parent
    write("tax/run.py", "from lib.rates import run")
    digests = set()
    for rate in (7, 19):
        write("tax/lib/rates.py", f"run = lambda params: {rate}")
        digests.add(load(folder)[0].digest)
    assert len(digests) == 2
