"""Files as a user would write them."""


def skill(world, name, head="description: A skill", body=None, under=".claude/skills"):
    return world.put(f"{under}/{name}/SKILL.md", f"---\n{head}\n---\n{body or f'BODY-{name}'}\n")


def holding(folder, *words):
    """The files below it that have one of these words in clear."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [str(path) for path in files if any(word.encode() in path.read_bytes() for word in words)]
