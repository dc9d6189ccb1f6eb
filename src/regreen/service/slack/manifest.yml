display_information:
  name: regreen
  description: Says what failed in CI, whose problem it is, and why.
features:
  bot_user:
    display_name: regreen
    always_online: true
oauth_config:
  scopes:
    bot:
      - chat:write         # Post and edit its own messages, in channels that it was invited to.
      - app_mentions:read  # Hear questions.
      - channels:history   # Hear replies in its threads, and see whether a post arrived.
      - groups:history     # The same in private channels.
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_mention
      - message.channels
      - message.groups
  org_deploy_enabled: false
  token_rotation_enabled: false
