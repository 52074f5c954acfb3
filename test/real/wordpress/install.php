<?php
define('WP_INSTALLING', true);
require $argv[1];
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('Tea shop', 'owner', 'owner@shop.test', true, '', 'owner-password');
wp_insert_user(['user_login' => 'writer', 'user_pass' => 'writer-password', 'user_email' => 'writer@shop.test', 'role' => 'author']);

$published = ['post_status' => 'publish', 'post_author' => 1];
wp_insert_post($published + ['post_title' => 'Sale', 'post_content' => 'Two teas for one.', 'post_type' => 'page']);
wp_insert_post($published + ['post_title' => 'Club', 'post_content' => 'The club blend.', 'post_password' => 'club-password']);

update_option('show_avatars', 0);
update_option('permalink_structure', '/%postname%/');
delete_option('rewrite_rules');
