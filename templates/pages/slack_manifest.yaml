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
    bot: ["chat:write", "im:write"{% if has_handoffs %}, "channels:history", "groups:history", "im:history"{% endif %}]
settings:
  socket_mode_enabled: {{ "false" if url else "true" }}
  interactivity:
    is_enabled: true
{% if url %}
    request_url: "{{ url }}/interactions"
{% endif %}
{% if has_handoffs %}
  event_subscriptions:
{% if url %}
    request_url: "{{ url }}/events"
{% endif %}
    bot_events: [message.channels, message.groups, message.im]
{% endif %}
{% endautoescape %}
