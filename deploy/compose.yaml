name: farhand
services:
  farhand:
    build: ..
    restart: unless-stopped
    stop_grace_period: 15s
    environment:
      FARHAND_ISOLATION: required
    volumes:
      - state:/state
      - ${WORKSPACE:-~/workspace}:/workspace
    # The jail needs no capability and no privileged container, only these three.
    cap_drop: [ALL]
    security_opt:
      - seccomp=unconfined      # Docker's filter forbids making a user namespace.
      - apparmor=unconfined     # Its profile forbids mounting, even in one's own namespace.
      - systempaths=unconfined  # The kernel mounts no fresh /proc while parts of the old one are masked.
      - no-new-privileges=true
volumes:
  state:
