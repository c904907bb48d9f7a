"""Files as a user would write them."""


def skill(world, name, head="description: A skill", body=None, under=".claude/skills"):
    return world.put(f"{under}/{name}/SKILL.md", f"---\n{head}\n---\n{body or f'BODY-{name}'}\n")
