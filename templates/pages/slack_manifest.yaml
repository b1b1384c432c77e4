{% autoescape false %}
display_information:
  name: Countersign
features:
  bot_user:
    display_name: Countersign
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot: ["chat:write", "im:write"{% if has_handoffs %}, "channels:history", "groups:history"{% endif %}{% if has_handoffs or has_agent %}, "im:history"{% endif %}{% if has_agent %}, "app_mentions:read", "files:read"{% endif %}]
settings:
  socket_mode_enabled: {{ "false" if url else "true" }}
  interactivity:
    is_enabled: true
{% if url %}
    request_url: "{{ url }}/interactions"
{% endif %}
{% if has_handoffs or has_agent %}
  event_subscriptions:
{% if url %}
    request_url: "{{ url }}/events"
{% endif %}
    bot_events: [{% if has_handoffs %}message.channels, message.groups, {% endif %}message.im{% if has_agent %}, app_mention{% endif %}]
{% endif %}
{% endautoescape %}
