# A pg_flo rule file:
#   colander convert testdata/examples/users.csv out/users.csv --rules-config config/rules.yaml
tables:
  users:
    - {type: filter, column: age, parameters: {operator: gte, value: 18}}
    - {type: transform, column: email, parameters: {type: mask, mask_char: "*"}}
    - {type: transform, column: phone, parameters: {type: regex, pattern: '^(\d{3})\d+$', replace: '$1-XXX'}}
    - {type: exclude_column, column: ssn}
